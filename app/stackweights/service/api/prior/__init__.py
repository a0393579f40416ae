"""The routes of the ordering prior."""

from fastapi import APIRouter

from stackweights.service.api.prior import meta_features, similarity, soi, tasks

router = APIRouter()
for _resource in (soi, meta_features, tasks, similarity):
    router.include_router(_resource.router)
