"""Small data sets in the real formats."""

import json

import numpy as np
import rasterio
from PIL import Image

from slipcli.data.opening import open_data

UTM = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def picture(path, size=(100, 80), seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noise(*size, seed)).save(path, **options)
    return path


def geotiff(path, bands, **profile):
    """`bands` is (count, height, width)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.open(path, "w", **{"driver": "GTiff"} | UTM | shape | profile) as file:
        file.write(bands)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, ensure_ascii=False), "utf-8")
    return path


def box(bbox, category="Plane", **fields):
    return {"bbox": bbox, "category": category, **fields}


def coco(folder, objects_by_name, size=(100, 80), name="data.json"):
    """A COCO file, with its images in `images/`."""
    classes = list(dict.fromkeys(row["category"] for rows in objects_by_name.values() for row in rows))
    images, annotations = [], []
    for number, (file_name, rows) in enumerate(objects_by_name.items()):
        picture(folder / "images" / file_name, size, seed=number)
        images.append({"id": 10 + number, "file_name": file_name, "width": size[0], "height": size[1]})
        for row in rows:
            ids = {"id": len(annotations), "image_id": 10 + number, "category_id": classes.index(row["category"])}
            annotations.append(ids | {key: value for key, value in row.items() if key != "category"})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes)]
    return write(folder / name, {"images": images, "annotations": annotations, "categories": categories})


def edit(path, change):
    content = json.loads(path.read_text("utf-8"))
    change(content)
    return write(path, content)


def voc_xml(objects, width=100, height=80, filename="x.jpg"):
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>{size}\n{''.join(objects)}</annotation>\n"


def voc_object(name, corners, extra=""):
    tags = "".join(f"<{tag}>{n}</{tag}>" for tag, n in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return f"<object><name>{name}</name>{extra}<bndbox>{tags}</bndbox></object>\n"


def scenes(data):
    return list(open_data(data).scenes())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
