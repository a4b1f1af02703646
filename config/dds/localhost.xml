<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS with 32 MiB of shared memory for each process: the default 512 KiB loses large images.
     With discovery on localhost, ROS adds a loopback UDP transport of its own. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <!-- 46 days, which turns the check off. By default, a subscriber that stalls for 1 s may never receive again. -->
      <healthy_check_timeout_ms>4000000000</healthy_check_timeout_ms>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ami" is_default_profile="true">
    <rtps>
      <!-- An inbox is named after its port, and keeps its creator's health check. So these are not the usual ports,
           where a killed program with the default settings may have left one. Discovery's ports do not change. -->
      <port>
        <offsetd3>131</offsetd3>
      </port>
      <userTransports>
        <transport_id>large_shm</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
