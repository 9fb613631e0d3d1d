"""What all detectors share: AIS reports, tracks, windows, ship classes, lanes and zones."""
