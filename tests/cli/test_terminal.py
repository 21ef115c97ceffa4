from cavity.cli.terminal import print_table


def test_wide_letters_keep_the_columns_straight(capsys):
    print_table([("睡眠", 1), ("worry", 2)])
    assert capsys.readouterr().out == "睡眠   1\nworry  2\n"
