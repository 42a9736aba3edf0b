"""The lightest steel I-beam that carries a load at the middle of its span. Units: N and mm."""

SPAN = 6000
LOAD = 50_000
YOUNGS_MODULUS = 210_000
ALLOWED_STRESS = 160
DENSITY = 7.85e-6  # kg/mm³


def second_moment(beam):
    """The section's resistance to bending: a full rectangle less the two hollows."""
    hollow = (beam["width"] - beam["web"]) * (beam["height"] - 2 * beam["flange"]) ** 3
    return (beam["width"] * beam["height"] ** 3 - hollow) / 12


def mass(beam):
    """In kg."""
    flanges = 2 * beam["width"] * beam["flange"]
    web = (beam["height"] - 2 * beam["flange"]) * beam["web"]
    return (flanges + web) * SPAN * DENSITY


def stress(beam):
    """A constraint is met where it is at most 0."""
    bending = LOAD * SPAN / 4 * beam["height"] / 2 / second_moment(beam)
    return bending / ALLOWED_STRESS - 1


def deflection(beam):
    sag = LOAD * SPAN**3 / (48 * YOUNGS_MODULUS * second_moment(beam))
    return sag / (SPAN / 360) - 1


def slenderness(beam):
    """Plates that are too thin for their size buckle."""
    web = (beam["height"] - 2 * beam["flange"]) / beam["web"]
    flange = beam["width"] / 2 / beam["flange"]
    return [web / 60 - 1, flange / 9 - 1]
