import unittest

from prices import total


class Total(unittest.TestCase):
    def test_adds_up_every_item(self):
        assert total([(250, 2), (100, 3)]) == 800
