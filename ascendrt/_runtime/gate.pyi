from typing import final

from ascendrt._runtime.stream import Stream

@final
class Hold:
    def __new__(cls, stream: Stream) -> Hold: ...
    def release(self) -> None: ...
