"""Audio decoding, resampling, voice activity detection (VAD) and segmentation."""
