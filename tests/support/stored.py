"""What earlier releases reported of their stored files, in today's terms."""


def in_todays_terms(report):
    """The population `staged` is now `stages` and the extra `opening`, and a slot was added."""
    algorithm = report["result"]["config"]["algorithm"]
    if algorithm["population"]["name"] == "staged":
        algorithm["extras"].append({"name": "opening", "share": algorithm["population"]["opening"]})
        algorithm["population"] = {"name": "stages"}
    algorithm["neighbourhood"] = {"name": "everyone"}
    return report
