from pathlib import Path

from fastapi import APIRouter

from tracecap.studio.loading import Model


def routes(model: Model, catalogue: Path) -> APIRouter:
    raise NotImplementedError
