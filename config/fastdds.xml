<?xml version="1.0" encoding="UTF-8"?>
<!--
For a process that handles no raw frames. It uses only UDP, because a process that freezes while it
holds the lock of a shared-memory port blocks everyone who writes to that port. That must never
happen to the guard.
-->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
        <receiveBufferSize>1048576</receiveBufferSize>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="us_dnn_node" is_default_profile="true">
      <rtps>
        <userTransports>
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
