<?xml version="1.0"?>
<ruleset name="steadycall">
    <file>bindings-php/stubs</file>
    <file>tests</file>
    <exclude-pattern>*/node_modules/*</exclude-pattern>
    <arg name="extensions" value="php"/>
    <rule ref="PSR12"/>
    <!-- Stubs are read by IDEs, never autoloaded. -->
    <rule ref="PSR1.Classes.ClassDeclaration.MultipleClasses">
        <exclude-pattern>*/stubs/*</exclude-pattern>
    </rule>
</ruleset>
