"""Verifies vector code on its own, on generated inputs. No launch is needed."""
