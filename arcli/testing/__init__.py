"""Tests for agents and skills."""
