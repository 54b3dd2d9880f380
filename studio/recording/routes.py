from pathlib import Path

from fastapi import APIRouter


def routes(photographs: Path, narratives: Path) -> APIRouter:
    raise NotImplementedError
