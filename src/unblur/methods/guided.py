import math
from unblur.measure.scene import Scene, clipped_pixels
from unblur.restore.frame import Restorer, LIGHT
from unblur.result import Result
from unblur.search.hypotheses import Plan, search
from unblur.search.edges import Recipe
from unblur.blur.kernels import centred, on_canvas


def run(frames, options, report):
    out = []
    for frame in frames:
        clipped = clipped_pixels(frame.planes)
        scene = Scene.of(frame.planes, frame.mask, clipped)
        kernel = options.kernel
        report.part(0, 0.5, "Searching for the blur")(0)
        if kernel is None:
            if scene.energy == 0 or min(scene.shape) < 24:
                out.append(Result(frame.repack(None), scene.luma.new_ones(1, 1).numpy(), 1.0, "uncertain", "Too small or flat."))
                continue
            kernel = centred(search(scene, options.kernel_size or min(scene.shape) // 8 * 2 + 1, Plan((Recipe(whitening=0.3),), 4))[0][0])
        sharp = Restorer(kernel, 2 * scene.noise / max(options.strength, 1), float(scene.sharp_energy(kernel)), LIGHT)(frame.planes, frame.mask, clipped, report.part(0.5, 1, "Restoring"))
        out.append(Result(frame.repack(frame.planes.lerp(sharp, min(options.strength, 1))), kernel.numpy(), 1.0, "deblurred", "A blur was removed."))
    return out
