"""A seed keeps the order that it gave in a released version. A tf.data Dataset does not pickle."""

from support import released


def test_a_released_store_and_seed_give_what_they_gave():
    with released.unpacked(__file__) as archive:
        assert released.given(released.objects("tensorflow", archive.store)) == archive.gave
