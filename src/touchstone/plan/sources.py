"""Where a pack's manifest and pins come from: a quick look for `validate`, the real thing for `freeze`."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from touchstone.bundle.withheld import read_withheld
from touchstone.contracts import names
from touchstone.contracts.lock import PinnedPath
from touchstone.contracts.manifest import Manifest
from touchstone.contracts.plan import PlannedPack
from touchstone.errors import TouchstoneError
from touchstone.files.digest import file_entries, sha256_entries, walk
from touchstone.files.pins import pinned_files, sha256_path
from touchstone.files.reader import decode_text, read_text
from touchstone.files.shipped_packs import shipped_pack
from touchstone.files.yaml_documents import Document
from touchstone.plan.manifest_checks import read_manifest

_NOT_PINNED = "0" * 64


class FoundPack(NamedTuple):
    manifest: Document[Manifest]
    image: str | None
    builtin: PinnedPath | None = None


class Sources:
    """Pins for real. Each image and manifest is looked at once, however many packs share it."""

    def __init__(self, plan_directory: Path, engine: str) -> None:
        self.plan_directory = plan_directory
        self._engine = engine
        self._images: dict[str, FoundPack] = {}
        self._read_manifest = cache(lambda path: read_manifest(read_text(path), path))

    def find(self, pack: PlannedPack) -> FoundPack:
        if pack.builtin:
            shipped = shipped_pack(pack.builtin)
            pin = PinnedPath(path=f"builtin:{pack.builtin}", sha256=sha256_path(shipped))
            return FoundPack(self._read_manifest(shipped / names.PACK_MANIFEST), None, pin)
        if pack.path is None:
            return self._find_image(pack)
        manifest = self.plan_directory / pack.path / names.PACK_MANIFEST
        if not manifest.is_file():
            raise TouchstoneError.of(
                "pack_manifest_missing",
                f"There is no {manifest}.",
                "`path` is the pack's directory, relative to the plan.",
            )
        return FoundPack(self._read_manifest(manifest), None)

    def sha256(self, relative: str) -> str:
        return sha256_path(self.plan_directory / relative)

    def parent(self, relative: str) -> str | None:
        """The bundle hash of an input that is an earlier run. It comes from the files, not the run's manifest."""
        run = self.plan_directory / relative
        if not (run / names.LEDGER).is_file():
            return None
        present = file_entries(run, [path for path in walk(run).regular if path != names.MANIFEST])
        return sha256_entries(read_withheld(run).restored(present))

    def _find_image(self, pack: PlannedPack) -> FoundPack:
        from touchstone.backends.images import pin_image

        reference = str(pack.image)
        if reference not in self._images:
            pin = pin_image(reference, self._engine)
            self._images[reference] = FoundPack(_image_manifest(pin.manifest, reference), pin.image)
        return self._images[reference]


class DraftSources(Sources):
    """Hashes nothing and pulls nothing, and prefers a manifest on disk to the one in an image."""

    def __init__(self, plan_directory: Path, engine: str, manifests: Path | None) -> None:
        super().__init__(plan_directory, engine)
        nearest = (Path(), plan_directory.resolve(), *plan_directory.resolve().parents)
        self.manifests = manifests or next((at / "packs" for at in nearest if (at / "packs").is_dir()), None)

    def sha256(self, relative: str) -> str:
        if not (path := self.plan_directory / relative).is_file():
            pinned_files(path)
        return _NOT_PINNED

    def parent(self, relative: str) -> None:
        return None

    def _find_image(self, pack: PlannedPack) -> FoundPack:
        local = (self.manifests or Path("packs")) / pack.id / names.PACK_MANIFEST
        if local.is_file():
            return FoundPack(self._read_manifest(local), f"sha256:{_NOT_PINNED}")
        from touchstone.backends.images import local_manifest

        content = local_manifest(str(pack.image), self._engine)
        if content is None:
            raise TouchstoneError.of(
                "pack_manifest_missing",
                f"There is no {local}, and the image {pack.image} is not on this machine.",
                "Build or pull the image, or name a directory of manifests with --manifests.",
            )
        return FoundPack(_image_manifest(content, str(pack.image)), f"sha256:{_NOT_PINNED}")


def _image_manifest(content: bytes, reference: str) -> Document[Manifest]:
    place = f"{reference}:/app/{names.PACK_MANIFEST}"
    return read_manifest(decode_text(content, place), place)
