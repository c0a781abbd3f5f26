"""The `fracaug` command: arguments and printing only.

It is a package of its own because importing `fracaug_tf` must register the layers with Keras,
and `--help` should not wait for that.
"""
