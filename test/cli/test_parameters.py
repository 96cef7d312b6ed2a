from lbc_pose.cli.main import main
from lbc_pose.nodes.parameters.configuration import FROM_THE_GRAPH, configure, configured_cameras
from lbc_pose.nodes.parameters.node_settings import FurtherCameraSettings
from lbc_pose.nodes.parameters.sections import NODE_SETTINGS
from lbc_pose.settings import limits_of


def defaults(kind):
    return {name: getattr(kind, name) for name in limits_of(kind) if name not in FROM_THE_GRAPH}


def test_the_listing_is_a_configuration_file_of_every_default(tmp_path, capsys):
    assert main(["parameters"]) == 0
    config = tmp_path / "all.yaml"
    config.write_text(capsys.readouterr().out, "utf-8")
    expected = {node: defaults(kind) for node, kind in NODE_SETTINGS.items()}
    assert configure(NODE_SETTINGS, config, {}, "") == expected
    assert list(configured_cameras(config, "").values()) == [defaults(FurtherCameraSettings)]


def test_one_section_gives_meanings_ranges_and_choices(capsys):
    assert main(["parameters", "range_finder"]) == 0
    listing = capsys.readouterr().out
    assert listing.startswith("range_finder:\n") and "camera:" not in listing
    assert "# Speed of the serial port [300 to 4000000]" in listing and "[noptel, lightware, tf03]" in listing


def test_a_misspelt_section_gets_one_line(capsys):
    assert main(["parameters", "camera", "ekf"]) == 1
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1 and "ekf_filter" in printed.err
