"""The program that installs a bundle. It runs on the board before numpy may be there, so on the standard library alone.

FOLDER/parts/DIGEST    the runtime, the wheels, each model and so on; never changed once there
FOLDER/releases/ID     links to one version's parts, and its launcher
FOLDER/current         the release that starts at boot; `previous` is the one before
FOLDER/running         the one that the station has now, which differs only while a new one is on trial
FOLDER/data            records and captured photos, which no release owns
"""
