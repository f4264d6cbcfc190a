"""The members of an average: one protocol, and the kinds that follow it."""

from catsearch.members.base import MEMBER_KINDS, Member, register_member
from catsearch.members.borrowing import Borrowing
from catsearch.members.gaussian import GaussianProcess
from catsearch.members.networks import Networks
from catsearch.members.ridges import Ridges

__all__ = ["MEMBER_KINDS", "Borrowing", "GaussianProcess", "Member", "Networks", "Ridges", "register_member"]
