"""Readers of FCS files, gates, per-cell tables and the exports of cytometry and Olink software."""
