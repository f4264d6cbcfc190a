"""The members of an average: one protocol, and the kinds that follow it."""

from catsearch.members.base import MEMBER_KINDS, Member, register_member
from catsearch.members.gaussian import GaussianProcess

__all__ = ["MEMBER_KINDS", "GaussianProcess", "Member", "register_member"]
