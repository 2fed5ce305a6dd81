"""The index arithmetic, against sets and plain indexing, for more ranks than a test can start."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crossdock_mpi._layouts import Layout
from crossdock_mpi._regions import Piece, Region, tile_shape, tiles

axes = st.builds(range, st.integers(0, 15), st.integers(0, 60), st.integers(1, 12))
regions = st.builds(Region, axes, axes)
shapes = st.tuples(st.integers(0, 30), st.integers(0, 30))
units = st.tuples(st.integers(1, 40), st.integers(1, 40))


@given(regions, regions)
def test_a_piece_gives_the_values_that_another_region_shares(one, other):
    whole = np.arange(3600).reshape(60, 60)
    rows, columns = (sorted(set(mine) & set(theirs)) for mine, theirs in zip(one, other, strict=True))
    assert list(map(list, one & other)) == [rows, columns]
    assert np.array_equal(Piece(one, whole[one.slices]).within(other), whole[np.ix_(rows, columns)])


@given(shapes, st.integers(0, 200), units)
def test_tiles_cover_each_element_once_in_whole_units_and_keep_their_bound(shape, most, unit):
    covered = np.zeros(shape, int)
    for tile in tiles(shape, most, unit):
        covered[tile.slices] += 1
        assert (tile.rows.start % unit[0], tile.columns.start % unit[1]) == (0, 0)
        assert np.prod(tile.shape) <= np.prod(tile_shape(shape, most, unit)) <= max(most, np.prod(unit))
    assert (covered == 1).all()


def test_every_element_has_one_source_on_any_grid(distributions):
    for name in distributions:
        for grid in [(1, 7), (2, 3), (4, 6), (5, 2)]:
            covered = np.zeros((31, 13), int)
            for region in Layout.checked(covered.shape, name, grid, grid[0] * grid[1]).sources():
                covered[region.slices] += 1
            assert (covered == 1).all(), (name, grid)


def test_a_grid_of_two_by_three_is_numbered_down_its_columns_for_vc_and_along_its_rows_for_vr():
    def first_rows(name):
        return [region.rows[0] for region in Layout.checked((6, 6), name, None, 6).regions()]

    assert first_rows("MC_MR") == [0, 1, 0, 1, 0, 1]
    assert first_rows("VC_STAR") == [0, 1, 2, 3, 4, 5]
    assert first_rows("VR_STAR") == [0, 3, 1, 4, 2, 5]
