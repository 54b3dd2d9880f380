"""One photograph's XMP sidecar, brought up to date."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from tracecap.collection.sidecars.changes import Outcome
from tracecap.collection.sidecars.embedded import embedded_packets, orientation
from tracecap.collection.sidecars.fields import fields_of
from tracecap.collection.sidecars.merging import Merge
from tracecap.collection.sidecars.naming import Target
from tracecap.collection.sidecars.packet import KEYWORDS, Packet
from tracecap.collection.sidecars.sidecar import Sidecar
from tracecap.errors import BadRecord


@dataclass(frozen=True)
class XmpFormat:
    tag_lists: bool

    def only(self, targets: Iterable[Target]) -> "XmpFormat":
        return self

    def merge(self, target: Target, sidecar: Sidecar, overwrite: bool) -> tuple[Outcome, bytes]:
        entry, packet = target.entry, Packet(sidecar.data or b"")
        fields = fields_of(entry, orientation(entry.path) if entry.regions else 1)
        merge = Merge(packet, outcome := Outcome(sidecar.data is not None), overwrite=overwrite)
        if names := merge.might_mask(fields):
            for beneath in [*_other_sidecar(target), *embedded_packets(entry.path)]:
                with suppress(BadRecord):  # what no reader can show, no sidecar hides
                    merge.inherit(beneath, names)
        merge.apply(fields | merge.tag_lists(fields[KEYWORDS], asked=self.tag_lists))
        return outcome, bytes(packet)

    def write(self, sidecar: Sidecar, data: bytes) -> None:
        sidecar.write(data)


def _other_sidecar(target: Target) -> list[Packet]:
    with suppress(BadRecord, OSError):
        if target.other:
            return [Packet(Sidecar(target.other, target.entry.path).data or b"")]
    return []
