"""Wearline: replace it now, or keep running?"""
