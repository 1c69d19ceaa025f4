"""Pass Inspector, a debugger for graph compilers.

The subpackages are private: they may change in any release.
"""

__all__: list[str] = []
