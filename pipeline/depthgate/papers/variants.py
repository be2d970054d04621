"""The options after a method's name, as in `thesis:occlusion=gmm,fusion=sum`."""

from collections.abc import Mapping, Sequence

from depthgate.errors import ModelError


def choose(method: str, choices: Mapping[str, Sequence[str]], options: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The variant's one spelling, and a value for every option. Each option's first choice is its default."""
    for key, value in options.items():
        if key not in choices:
            raise ModelError(f"method {method} has no option {key!r}; it has {', '.join(choices)}")
        if value not in choices[key]:
            raise ModelError(f"method {method} has no {key} {value!r}; choose from {', '.join(choices[key])}")
    chosen = {key: options.get(key, values[0]) for key, values in choices.items()}
    changed = ",".join(f"{key}={value}" for key, value in chosen.items() if value != choices[key][0])
    return f"{method}:{changed}" if changed else method, chosen
