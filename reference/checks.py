"""What the checks say of themselves, for both the API's pages and the man pages."""

from inspect import getdoc

from ibmad.audit.declaration import built_in

SUMMARY = "What each check of ibmad audit finds, and by which limits."


def described() -> dict[str, str]:
    """Each check's text, under its names. Checks that one function makes share a text."""
    texts: dict[str, list[str]] = {}
    for check in built_in():
        paragraphs = texts.setdefault(", ".join(check.names), [])
        paragraphs.append(getdoc(check.function) or "")
        if options := [f"`--{facet.name}`" for facet in check.needs if facet.option]:
            paragraphs.append(f"It needs {' and '.join(options)}.")
    return {names: "\n\n".join(paragraphs) for names, paragraphs in sorted(texts.items())}
