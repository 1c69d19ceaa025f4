"""All that the reader and the window have said since the file was opened."""

from collections.abc import Iterator

from inspector.ui.panels.base import PagePanel
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, box, paragraph, span

_LOOKS = {"note": "muted", "warning": "warning", "error": "error"}


class NoticesPanel(PagePanel):
    """Every notice since the file was opened, with its details."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.noticed)

    def page(self) -> Iterator[Html]:
        if not self.session.notices:
            yield paragraph(
                "Remarks on how the file was read, and errors with their details, collect here.", look="muted"
            )
        for notice in reversed(self.session.notices[-100:]):
            yield paragraph(span(f"{notice.level.capitalize()}: ", _LOOKS[notice.level]), notice.text)
            if notice.details:
                yield box(notice.details)
