<?xml version="1.0" encoding="UTF-8"?>
<!--
For a process that sends or receives raw frames: as fastdds.xml, but with shared memory too.
A frame of a few megabytes overflows the UDP buffer that Linux grants, and Fast DDS's own
shared-memory segment. Messages take this route only when both ends have it.
-->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <maxMessageSize>8388608</maxMessageSize>
        <segment_size>33554432</segment_size>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
        <receiveBufferSize>1048576</receiveBufferSize>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="us_dnn_node" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
          <transport_id>udp</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
        <builtin>
          <discovery_config>
            <leaseAnnouncement>
              <sec>0</sec>
              <nanosec>250000000</nanosec>
            </leaseAnnouncement>
          </discovery_config>
        </builtin>
        <!-- Fast DDS 3.2 can crash in its type lookup, which matching by name does not need. -->
        <propertiesPolicy>
          <properties>
            <property>
              <name>fastdds.type_propagation</name>
              <value>disabled</value>
            </property>
          </properties>
        </propertiesPolicy>
      </rtps>
    </participant>
  </profiles>
</dds>
