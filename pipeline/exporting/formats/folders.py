"""split/Latin name/sample.jpg, for torchvision's ImageFolder and its like."""

from collections.abc import Mapping, Sequence

from pipeline.exporting.formats.writer import Row, Writer, hub_split


class Folders(Writer):
    on_threads = True
    columns = ("sample_id", "path", "split", "class_index")

    def start(self) -> None:
        # Readers number the folders that they find, so each split needs them all.
        for one in self.classes:
            (self.folder / self.split / one.folder).mkdir(parents=True)
        self._empty = {one.folder for one in self.classes}
        self.callback(self._keep_empty_folders)

    def add(self, row: Row, image: bytes) -> str:
        folder = self.classes[row["class_index"]].folder
        self._empty.discard(folder)
        path = f"{self.split}/{folder}/{row['sample_id']}.jpg"
        with open(f"{self.folder}/{path}", "wb") as file:  # noqa: PTH123 (a Path costs as much as the write)
            file.write(image)
        return path

    def _keep_empty_folders(self) -> None:
        """Git and most uploads drop a folder with no file."""
        for folder in self._empty:
            (self.folder / self.split / folder / ".keep").touch()

    @classmethod
    def usage(cls, split: str) -> str:
        return (
            "from torchvision.datasets import ImageFolder\n\n"
            "# Every split has a folder for every species, if need be an empty one, so that the class numbers agree.\n"
            f'image, class_index = ImageFolder("{split}", allow_empty=True)[0]'
        )

    @classmethod
    def hub_files(cls, splits: Sequence[str]) -> Mapping[str, str]:
        return {hub_split(split): f"{split}/*/*.jpg" for split in splits}
