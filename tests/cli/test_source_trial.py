def test_a_mapping_is_tried_on_a_file_or_on_the_last_request(cli, hook, tmp_path):
    file = tmp_path / "body.json"
    file.write_text('{"title": "Disk", "tags": ["team:db", 7]}')
    hook.send({"title": "Load", "tags": "team:web"})
    mapping = "--mapping '{name: body.title, labels_from: body.tags}'"

    from_file = cli(f"sources try --body {file} {mapping}", code=1)

    assert "team=db" in from_file
    assert "labels_from: left out 7" in from_file
    assert "team=web" in cli(f"sources try prod {mapping}")
