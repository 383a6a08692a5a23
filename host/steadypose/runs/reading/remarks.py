"""What a reader has to say of a run's files."""

import logging

from steadypose_common.errors import InputError

log = logging.getLogger(__name__)


class Remarks(list[str]):
    """Each remark is a sentence without its full stop. It is kept and logged once."""

    def __init__(self, *, strict: bool) -> None:
        super().__init__()
        self._strict = strict

    def note(self, remark: str) -> None:
        if remark not in self:
            self.append(remark)
            log.warning("%s", remark)

    def damage(self, trouble: str) -> None:
        """A strict reader stops at damage, and any other passes over it."""
        if self._strict:
            raise InputError(trouble)
        self.note(trouble)
