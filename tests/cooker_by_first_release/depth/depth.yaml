{format_version: 1, name: a student of DINOv2 with a fitted depth head, licence: apache-2.0, size: 112, model_sha256: fe645c568e4413bc627d379cefe200c3096a8d92194af65b8ccb667e841cdf03,
  check_sha256: 92c80ceb065b299eefea002850c9bc3104608c53d3f8ba3dbc110f3d54ec5f48}
