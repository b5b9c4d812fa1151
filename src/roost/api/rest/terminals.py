"""Terminals."""

from fastapi import APIRouter

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["terminals"])
