"""What earlier releases reported of their stored files, in today's terms."""


def without_staged(report):
    """The population `staged` is now `stages` and the extra `opening`."""
    algorithm = report["result"]["config"]["algorithm"]
    if algorithm["population"]["name"] == "staged":
        algorithm["extras"].append({"name": "opening", "share": algorithm["population"]["opening"]})
        algorithm["population"] = {"name": "stages"}
    return report
