<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS with no shared-memory queue: every topic and service reaches this process by UDP. A process that is
     suspended or killed then holds no lock and no memory of another's. It leaves discovery as ROS sets it.
     A socket's default buffer, 208 KiB, holds one image of 224 by 224 pixels. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="ami" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList>
        <locator>
          <udpv4/>
        </locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
