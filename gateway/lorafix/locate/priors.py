"""What both fits believe of a site before any link is seen. The centres are in `USUAL_MODEL`."""

EXPONENT_SHARE = 0.25  # the exponent's deviation, as a share of the usual one
GAIN_DB = 2.0  # the usual deviation of nodes' gains
HEIGHT_M = 1.2  # of anchors above other nodes, where no height is given
WORTH = 4.0  # observations: what the usual value of a spread or a share counts for
TAILS = 4.0  # Student-t degrees of freedom of whatever has exceptions, such as a tag in a drawer
# The share of nodes that are off the site, and of pairs that are heard or lost against all odds.
EXCEPTIONS = 0.02
RARE = 2.5  # deviations, which a Gaussian seldom exceeds
STEP_DB = 1.0  # in which radios report a level
ROUNDS = 3  # of expectation-maximisation among tags, which with more take walls for distance
SAMPLE = 300  # nodes or draws: enough to learn from, however many there are
CHUNK = 200_000  # the entries of a table that is worked on at once
