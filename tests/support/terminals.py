import roost


def shown_until(terminal, marker):
    """What a terminal shows from now until `marker`."""
    shown = ""
    for event in terminal:
        assert isinstance(event, roost.Output), f"{event!r} came before {marker!r}: {shown!r}"
        shown += event.text
        if marker in shown:
            break
    return shown
