from reframe_envres.plugin import patches

INDEX = 0
patches.PATCHES[INDEX].name += '_gone'
