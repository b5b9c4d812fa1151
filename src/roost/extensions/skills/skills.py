"""Which skills a caller has: those that the workspace's files declare, and those that it has bound."""

from roost.catalog.skills import DeclaredSkill, plain_name
from roost.extensions.offers import Offer, Scene, absent
from roost.extensions.skills import activation
from roost.extensions.skills.listing import listing
from roost.schema.catalog import Problem, SkillInfo
from roost.worker.worker import Worker
from roost.workspaces.skills import Installed


class Skills:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._records = worker.copies.facilities.skills

    async def offer(self, scene: Scene) -> Offer:
        if scene.tool not in (None, activation.NAME):
            return Offer()
        settings, declared = scene.workspace.settings, scene.catalog.skills
        bound = self._records.bound_by(settings)
        problems = absent("skills", settings.extensions.skills, self._records.all)
        # The bound one wins, or code in the sandbox could put its own words under the operator's name.
        problems += [
            Problem(
                path=declared[name].path, message=f"{name} is taken from the server instead", level="warning"
            )
            for name in bound
            if name in declared
        ]
        usable: dict[str, DeclaredSkill | Installed] = {**declared, **bound}
        if scene.agent and scene.agent.skills is not None:
            allowed = set(map(plain_name, scene.agent.skills))
            usable = {name: each for name, each in usable.items() if name in allowed}
        if not usable:
            return Offer(problems=problems)
        infos = [_info(usable[name]) for name in sorted(usable)]
        in_prompt = scene.prompted and "skills" in scene.catalog.prompts.order
        tool = activation.activate_tool(self._worker, usable, "" if in_prompt else listing(infos))
        return Offer(tools=[tool], skills=infos, problems=problems)


def _info(skill: DeclaredSkill | Installed) -> SkillInfo:
    if isinstance(skill, Installed):
        return _info(skill.declared).model_copy(
            update={"source": "server", "path": None, "version": skill.skill.version}
        )
    return SkillInfo(
        name=skill.name,
        description=skill.description,
        source="workspace",
        path=skill.path,
        listed=skill.listed,
    )
