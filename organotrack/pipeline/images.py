"""A project's movie."""

from organotrack.errors import UserError
from organotrack.movie.base import Movie
from organotrack.movie.open import open_movie
from organotrack.project.document import Project


def open_images(project: Project) -> Movie:
    """Raises `UserError` if the images are missing, or are not those that the tracks were made on."""
    if project.source is None:
        raise UserError("This project has no images.")
    source = project.source
    # The folder may still be growing, or hold a damaged frame that the tracks bridge.
    movie = open_movie(source.path, source.axes, source.position, source.more, lenient=True)
    shape, expected = movie.shape, project.shape or movie.shape
    if shape.zyx != expected.zyx or shape.t < expected.t or project.source.channel >= shape.c:
        movie.close()
        raise UserError(
            f"The images in {project.source.path} do not have the shape that the project was tracked on."
        )
    return movie
