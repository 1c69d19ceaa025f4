"""Asking for our passes and kernels to be compared with PyTorch's."""

from inspector.ui.session.session import Session


def compare_with_pytorch(session: Session, position: int | None = None) -> None:
    from inspector.workspace.jobs import torch_compare

    position = session.work.journal.position if position is None else position
    session.results.pytorch.ask_afresh(torch_compare.compare_passes, position)
    session.show_panel("pytorch")


def check_kernels(session: Session) -> None:
    from inspector.workspace.jobs import torch_compare

    session.results.pytorch.ask_afresh(torch_compare.check_kernels, session.work.journal.position)
    session.show_panel("pytorch")
