"""Empty, and never imported. It keeps pytest from misreading the layout of this distribution.

pytest rewrites the assertions of a plugin's top-level modules and packages, and `anyorder`, a namespace, is neither.
Finding none, it looks one folder down. It then rewrites a user's own `ir` or `passes`, and warns in every run that
`__main__` is already imported, which ends a suite that makes warnings errors.
"""
