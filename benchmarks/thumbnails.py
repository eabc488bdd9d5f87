"""What is lost by embedding a HEIC photo's thumbnail: the VOC photos, which are of that size, before and after.

The blur and the quality are those that best matched the thumbnail in a photo from an iPhone 8 Plus.
"""

import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pillow_heif
import voc
from common import arguments, photo_index, table
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from visualgebra import Algebra, Index, Labels


def as_thumbnail(path: Path) -> Image.Image:
    blurred = gaussian_filter(np.asarray(Image.open(path).convert("RGB"), np.float32), (0.5, 0.5, 0))
    picture = Image.fromarray(blurred.round().astype(np.uint8))
    picture.save(file := BytesIO(), "HEIF", quality=50, enc_params={"preset": "ultrafast"})
    return Image.open(file)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes")
    options = parser.parse_args()
    pillow_heif.register_heif_opener()
    folder, truth = options.data / "voc", Labels.read(options.data / "voc" / "truth.json")
    truth = truth.select(sorted(truth.ids)[: 100 if options.quick else voc.PLAIN])
    photos = photo_index(folder, "siglip2", options.indexes).select(truth.ids)
    with tempfile.TemporaryDirectory() as scratch:
        for name in truth.ids:
            as_thumbnail(folder / "photos" / name).save(Path(scratch, name), "BMP")
        thumbnails = Index.build(scratch, path=Path(scratch, ".index"), progress=True).select(truth.ids)
        algebra, asked = Algebra(composer=None).fit(photos), voc.families(truth)
        before, after = (
            voc.scored(truth, asked, lambda queries, on=on: expit(algebra.decision_function(on, queries).astype(float)))
            for on in (photos, thumbnails)
        )
        cosine = np.sum(np.float32(photos.embeddings) * thumbnails.embeddings, 1).mean()
    rows = [[name, f"{100 * before[name]:.1f}", f"{100 * after[name]:.1f}"] for name in before]
    table(f"Mean AP. The vectors' mean cosine is {cosine:.3f}", ["what", "photos", "thumbnails"], rows)


if __name__ == "__main__":
    main()
