{format_version: 1, name: 'a narrow, untrained student', licence: apache-2.0, size: 16, model_sha256: a9f37c249837795270097267644dd37ec12e45c74f6e83e7f3f643a79b89de4f,
  check_sha256: 6e9d60e57151125d92f25b4c45c39738dcbdaf014a58c1457f6a79ec84f3ae5f}
