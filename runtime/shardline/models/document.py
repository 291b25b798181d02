"""JSON documents that carry the number of their format."""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from shardline.errors import CorruptData, ShardlineError


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class _Header(BaseModel):
    format: int


class Document(Frozen):
    NEWEST: ClassVar[int] = 1

    format: int = 1

    @classmethod
    def parse(cls, data: bytes, where: str) -> Self:
        try:
            found = _Header.model_validate_json(data).format
            if found > cls.NEWEST:
                raise ShardlineError(
                    f"{where} has format {found}; this release reads up to {cls.NEWEST}. Upgrade Shardline."
                )
            return cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "file"
            raise CorruptData(f"{where} is damaged ({field}: {first['msg']}).") from error

    def encode(self) -> bytes:
        return f"{self.model_dump_json(indent=2)}\n".encode()
