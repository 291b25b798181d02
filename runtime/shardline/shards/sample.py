"""One item of a dataset."""

from dataclasses import dataclass, field

from shardline.images import IMAGE_EXTENSIONS, InvalidImage

NO_LABEL = -1


@dataclass(slots=True)
class Sample:
    name: str  # the path below the source or, in adopted shards, the WebDataset key
    label: int  # an index into the dataset's classes, or NO_LABEL
    fields: dict[str, bytes] = field(repr=False)  # by lower-case extension

    @property
    def image(self) -> bytes:
        """The encoded image: the first field with an image's extension or, failing that, the first."""
        for extension, data in self.fields.items():
            if extension.rpartition(".")[2] in IMAGE_EXTENSIONS:
                return data
        others = [data for extension, data in self.fields.items() if extension != "cls"]
        if not others:
            raise InvalidImage(f"The sample {self.name} has no image, only {', '.join(self.fields)}.")
        return others[0]
