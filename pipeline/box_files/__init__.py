"""Boxes that someone has drawn: COCO, Pascal VOC, YOLO and tables."""
