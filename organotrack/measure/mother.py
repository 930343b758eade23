"""The intensities behind the OrganoidTracker paper's mother score."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage


def relative_intensities(labels: np.ndarray, wanted: np.ndarray, images: Iterable[np.ndarray]) -> np.ndarray:
    """For each image and wanted label, the mean inside its outline over the maximum of its box; NaN without one."""
    known, compact = np.unique(labels, return_inverse=True)
    boxes = dict(zip(known.tolist(), ndimage.find_objects(compact.reshape(labels.shape) + 1), strict=True))
    result = []
    for image in images:
        values = np.full(len(wanted), np.nan)
        for row, label in enumerate(wanted.tolist()):
            if label and label in boxes:
                box = np.nan_to_num(image[boxes[label]].astype(float))
                values[row] = max(box[labels[boxes[label]] == label].mean(), 1e-9) / max(box.max(), 1e-9)
        result.append(values)
    return np.array(result)
