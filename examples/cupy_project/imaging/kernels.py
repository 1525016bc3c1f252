import cupy

from imaging.capture import CaptureSupport


class Normalize:
    """Scales an image so that its brightest pixel is 1."""

    def capture_support(self):
        return CaptureSupport.supported()

    def execute(self, image: cupy.ndarray) -> cupy.ndarray:
        peak = image.max()
        if not cupy.cuda.get_current_stream().is_capturing() and peak <= 0:
            raise ValueError("the image is black")
        return image / peak


class BrightPixels:
    """The pixels above a threshold: exactly those, or the whole image with the others set to zero."""

    def __init__(self, threshold: float, exact: bool):
        self.threshold = threshold
        self.exact = exact

    def capture_support(self):
        if self.exact:
            return CaptureSupport.unsupported("the number of bright pixels depends on the image")
        return CaptureSupport.supported()

    def execute(self, image: cupy.ndarray) -> cupy.ndarray:
        bright = image > self.threshold
        if self.exact:
            return image[bright]
        return cupy.where(bright, image, 0)
