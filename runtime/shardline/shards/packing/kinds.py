"""Which files are images, which belong to an image, and which are strays among images."""

from contextlib import suppress

from shardline.errors import CorruptData, NotFound
from shardline.images.formats import SIGNATURE_BYTES, has_signature
from shardline.shards.packing.listing import Listing
from shardline.shards.parallel import in_parallel

_PROBES = 32


def attach_sidecars(listing: Listing) -> None:
    """`a.json` beside exactly one image named `a.*` becomes a field of that image's sample."""
    listing.db.execute(
        """
        UPDATE files SET owner = (
            SELECT min(name) FROM files AS image
            WHERE image.stem = files.stem AND image.is_image AND image.outcome IS NULL
            GROUP BY image.stem HAVING count(*) = 1
        )
        WHERE outcome IS NULL AND NOT is_image AND extension != '' AND name = (
            SELECT min(name) FROM files AS twin
            WHERE twin.stem = files.stem AND twin.extension = files.extension
        )
        """
    )


def skip_strays(listing: Listing, workers: int, *, keep: bool) -> None:
    """Where at least half the files are images, find the misnamed ones and skip what is no image at all.

    A README in a class folder would otherwise become a sample, and stop training when it came up.
    """

    def is_image(row: tuple[str, int]) -> bool:
        with suppress(NotFound, CorruptData):
            return row[1] > 0 and has_signature(
                listing.source.read_range(row[0], 0, min(row[1], SIGNATURE_BYTES))
            )
        return False

    others = "SELECT name, size FROM samples WHERE NOT is_image ORDER BY rank"
    named, unknown = listing.count("samples WHERE is_image"), listing.count("samples WHERE NOT is_image")
    if named < unknown:
        probes = listing.db.execute(f"{others} LIMIT {_PROBES}").fetchall()
        share = sum(found for _, found in in_parallel(is_image, probes, workers)) / len(probes)
        if named + unknown * share < unknown * (1 - share):
            return
    for (name, _), found in in_parallel(is_image, listing.db.execute(others), workers):
        if found:
            listing.db.execute("UPDATE files SET is_image = 1 WHERE name = ?", (name,))
    if not keep:
        listing.skip("Not an image, in a source of images. --keep-other-files packs it.", "NOT is_image")
