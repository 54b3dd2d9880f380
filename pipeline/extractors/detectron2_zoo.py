"""detectron2's configs, and the weights that it publishes for them."""

import logging
import warnings
from pathlib import Path

import detectron2
import yaml
from detectron2.config import CfgNode, get_cfg
from detectron2.utils.file_io import PathManager

from tracecap.errors import TracecapError, nearest
from tracecap.files.digests import digest_of
from tracecap.files.patterns import typed_path

DEFAULT_ARCHITECTURE = "COCO-Detection/faster_rcnn_R_101_C4_3x"

_CONFIGS = Path(detectron2.__file__).parent / "model_zoo" / "configs"
_BOX_HEADS = ("Res5ROIHeads", "StandardROIHeads", "CascadeROIHeads")
_USE_RCNN = f"Choose the plain YAML of a Faster or Mask R-CNN, such as {DEFAULT_ARCHITECTURE}."
_OR_DETR = "or pick `--detector detr`"

# iopath logs a traceback when its own telemetry fails, as it does on opening any file.
logging.getLogger("iopath").setLevel(logging.CRITICAL)
# detectron2's anchor generator sets it off, and there is nothing for a user to do about it.
warnings.filterwarnings("ignore", message="torch.meshgrid: in an upcoming release")


def config_file(architecture: str | None) -> Path:
    """A YAML's own path, or that of a zoo config, named with or without folder and `.yaml`."""
    name = str(typed_path(architecture or DEFAULT_ARCHITECTURE))
    if Path(name).suffix == ".py":
        raise TracecapError(f"{name} is a config in Python, which is not run. {_USE_RCNN}")
    if Path(name).is_file():
        return Path(name)
    zoo = {_zoo_name(path): path for path in sorted(_CONFIGS.glob("*/*.yaml"))}
    for known, path in zoo.items():
        if name.removesuffix(".yaml") in (known, path.stem):
            return path
    raise TracecapError(
        f"'{name}' is neither a file nor a config of detectron2's zoo. {nearest(name, zoo)}"
    )


def read_config(architecture: str | None) -> CfgNode:
    """The config, cut down to what finds boxes: no masks, keypoints or segmentation."""
    path, config = config_file(architecture), get_cfg()
    try:
        config.merge_from_file(str(path), allow_unsafe=False)
    except yaml.constructor.ConstructorError as error:  # RetinaNet's configs call eval()
        raise TracecapError(f"{path} holds Python code, which is not run. {_USE_RCNN}") from error
    except Exception as error:  # yacs raises anything from KeyError to AssertionError
        raise TracecapError(f"{path} is not a detectron2 config: {error}") from error
    model = config.MODEL
    if (
        model.META_ARCHITECTURE not in ("GeneralizedRCNN", "PanopticFPN")
        or model.PROPOSAL_GENERATOR.NAME != "RPN"
        or model.ROI_HEADS.NAME not in _BOX_HEADS
    ):
        raise TracecapError(f"{path} lacks a proposal network or a box head. {_USE_RCNN}")
    model.META_ARCHITECTURE, model.DEVICE = "GeneralizedRCNN", "cpu"
    model.MASK_ON = model.KEYPOINT_ON = False
    return config


def name_of(architecture: str | None) -> str:
    """A zoo config's full name, or the fingerprint of what another YAML says of the network."""
    path = config_file(architecture)
    if path.is_relative_to(_CONFIGS):
        return _zoo_name(path)
    stated = CfgNode.load_yaml_with_base(str(path))
    model = {key: value for key, value in stated.get("MODEL", {}).items() if key != "WEIGHTS"}
    return digest_of(model, stated.get("INPUT"))


def published_weights(architecture: str | None) -> Path:
    """The zoo's checkpoint, through detectron2's own download cache."""
    url = _published_url(architecture)
    try:
        return Path(PathManager.get_local_path(url))
    except OSError as error:
        raise TracecapError(
            f"Could not download {url} ({error}). "
            f"Fetch it on another machine and give it as --weights, {_OR_DETR}."
        ) from error


def _published_url(architecture: str | None) -> str:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*pkg_resources")
            from detectron2.model_zoo import get_checkpoint_url
        return get_checkpoint_url(name_of(architecture))
    except ImportError as error:
        raise TracecapError(
            f"detectron2's zoo cannot be imported ({error}). "
            f"Install 'setuptools<82', give a checkpoint as --weights, {_OR_DETR}."
        ) from error
    except RuntimeError as error:
        raise TracecapError(
            f"detectron2 publishes no weights for {architecture}. "
            f"Give a checkpoint as --weights, {_OR_DETR}."
        ) from error


def _zoo_name(path: Path) -> str:
    return path.relative_to(_CONFIGS).as_posix().removesuffix(".yaml")
