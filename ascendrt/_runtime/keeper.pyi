from typing import final

from ascendrt._runtime.base import Closable

@final
class Keeper(Closable):
    def exception(self, summary: str) -> BaseException: ...
