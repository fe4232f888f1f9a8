"""The names of a file's sections, which are the plurals of the kinds."""


def section_of(kind: str) -> str:
    return "people" if kind == "person" else f"{kind}s"


def kind_of(section: str) -> str:
    return "person" if section == "people" else section.removesuffix("s")
