"""Scan files laid out byte by byte from the formats' descriptions, with none of the product's writers."""

import gzip
import io
import struct

import numpy as np
import OpenEXR
import trimesh
from PIL import Image


def bump(rows=12, columns=15):
    """A small lopsided range image in millimetres, y up, top row first, with two points missing."""
    y, x = np.mgrid[:rows, :columns] * 10.0
    grid = np.dstack([x - 60, 55 - y, 40 - ((x - 50) ** 2 + (y - 40) ** 2) / 200 + x / 8])
    grid[0, 0] = grid[3, 7] = np.nan
    return grid


def bnt(grid, background=-1e9):
    rows, columns, _ = grid.shape
    name = b"bs000_N_N_0.png"
    data = struct.pack("<H", rows) + struct.pack("<H", columns) + struct.pack("<d", background)
    data += struct.pack("<H", len(name)) + name + struct.pack("<I", 5 * rows * columns)
    v, u = (np.indices((rows, columns)) + 0.5) / [[[rows]], [[columns]]]
    for plane in (*np.moveaxis(np.where(np.isnan(grid), background, grid), 2, 0), u, v):
        for row in reversed(plane):
            data += struct.pack(f"<{columns}d", *row)
    return data


def abs_text(grid, invalid="-999999.000000", number="{:f}", gap=" ", newline="\n"):
    valid = np.isfinite(grid).all(axis=2).ravel()
    lines = [f"{grid.shape[0]}{gap}rows", f"{grid.shape[1]}{gap}columns", "pixels (flag X Y Z):"]
    lines.append(gap.join(str(int(flag)) for flag in valid))
    for plane in grid.reshape(-1, 3).T:
        lines.append(gap.join(number.format(x) if ok else invalid for x, ok in zip(plane, valid, strict=True)))
    return (newline.join(lines) + newline).encode()


def rows_of(table, form):
    return "".join(form.format(*row) for row in np.asarray(table).tolist())


def wrl(points, triangles):
    point_list, face_list = rows_of(points, "{:.7g} {:.7g} {:.7g},\n"), rows_of(triangles, "{}, {}, {}, -1,\n")
    return (
        "#VRML V2.0 utf8\nShape { appearance Appearance { material Material {} }\ngeometry IndexedFaceSet {\n"
        f"coord Coordinate {{ point [\n{point_list}] }}\ncoordIndex [\n{face_list}] }} }}\n"
    ).encode()


def ply(points, faces=(), form="binary_little_endian"):
    header = f"ply\nformat {form} 1.0\ncomment made by hand\nelement vertex {len(points)}\n"
    header += "property uchar flag\nproperty float x\nproperty float y\nproperty double z\n"
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nproperty short quality\nend_header\n"
    if form == "ascii":
        body = rows_of(points, "1 {:.7g} {:.7g} {:.7g}\n")
        return (header + body + "".join(f"{len(f)} {' '.join(map(str, f))} 7\n" for f in faces)).encode()
    order = "<" if "little" in form else ">"
    body = [struct.pack(f"{order}Bffd", 1, *point) for point in points]
    return header.encode() + b"".join(body + [struct.pack(f"{order}B{len(f)}ih", len(f), *f, 7) for f in faces])


def obj(points, triangles=()):
    faces = rows_of(np.array(triangles, int) + 1, "f {} {} {}\n")
    return ("# made by hand\n" + rows_of(points, "v {:.6f} {:.6f} {:.6f}\n") + faces).encode()


def stl(points, triangles):
    facets = [struct.pack("<12fH", 0, 0, 0, *corners.ravel(), 0) for corners in points[triangles]]
    return b"solid, although it is binary".ljust(80) + struct.pack("<I", len(facets)) + b"".join(facets)


def stl_text(points, triangles):
    facet = "facet normal 0 0 1\n outer loop\n" + 3 * "  vertex {:e} {:e} {:e}\n" + " endloop\nendfacet\n"
    return f"solid face\n{rows_of(points[triangles].reshape(-1, 9), facet)}endsolid face\n".encode()


def pcd(points, form="binary"):
    """`points` is N x 3, or rows x columns x 3 for an organised cloud."""
    rows, columns = (1, len(points)) if points.ndim == 2 else points.shape[:2]
    table = np.column_stack([np.zeros(rows * columns), points.reshape(-1, 3)]).astype("<f4")
    header = (
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS rgb x y z\nSIZE 4 4 4 4\nTYPE U F F F\n"
        f"COUNT 1 1 1 1\nWIDTH {columns}\nHEIGHT {rows}\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(table)}\nDATA {form}\n"
    ).encode()
    if form == "ascii":
        return header + rows_of(table, "{:.0f} {:.7g} {:.7g} {:.7g}\n").encode()
    if form == "binary":
        return header + table.tobytes()
    # LZF: one zero, a reference back that repeats it nine times, then literal runs of up to 32 bytes.
    planes = table.T.tobytes()
    runs = [planes[at : at + 32] for at in range(10, len(planes), 32)]
    packed = b"\0\0" + b"\xe0\0\0" + b"".join(bytes([len(run) - 1]) + run for run in runs)
    return header + struct.pack("<II", len(packed), len(planes)) + packed


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def picture(pixels, form="PNG"):
    Image.fromarray(pixels).save(stream := io.BytesIO(), form)
    return stream.getvalue()


def exr(**channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage, "compression": OpenEXR.ZIP_COMPRESSION}, channels).write(
        stream := io.BytesIO()
    )
    return stream.getvalue()


def mesh_files(points, triangles):
    return {
        "mesh.wrl": wrl(points, triangles),
        "mesh.ply": ply(points, triangles),
        "big.ply": ply(points, triangles, "binary_big_endian"),
        "text.ply": ply(points, triangles, "ascii"),
        "mesh.obj": obj(points, triangles),
        "mesh.stl": stl(points, triangles),
        "text.stl": stl_text(points, triangles),
        "mesh.glb": trimesh.Trimesh(points, triangles, process=False).export(file_type="glb"),
    }


def cloud_files(points):
    files = {f"cloud-{form}.pcd": pcd(points, form) for form in ("ascii", "binary", "binary_compressed")}
    return files | {"cloud.ply": ply(points), "cloud.obj": obj(points), "cloud.npy": npy(points)}


def grid_files(grid):
    text = abs_text(grid)
    files = {"grid.bnt": bnt(grid), "grid.abs": text, "grid.abs.gz": gzip.compress(text, 1, mtime=0)}
    return files | {"grid.pcd": pcd(grid), "grid.npy": npy(grid)}


def small_mesh():
    points = np.nan_to_num(bump(), nan=1).reshape(-1, 3)
    corners = [15 * row + column for row in range(11) for column in range(14)]
    return points, np.array([face for c in corners for face in ((c, c + 15, c + 1), (c + 1, c + 15, c + 16))])


def samples():
    """A small file of every format, by name."""
    depth = (800 + np.arange(600).reshape(20, 30) * 7919 % 101).astype(np.uint16)
    images = {"depth.png": picture(depth), "depth.tiff": picture(depth, "TIFF"), "depth.npy": npy(depth)}
    images["depth.exr"] = exr(Z=depth / np.float32(1000))
    return mesh_files(*small_mesh()) | cloud_files(small_mesh()[0]) | grid_files(bump()) | images
