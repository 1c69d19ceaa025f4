"""The main window, and its commands, menus and toolbar."""
